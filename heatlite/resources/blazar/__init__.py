"""Reservations of compute capacity."""
