"""Distances, the exact search for the nearest rows, and the vote among them."""
