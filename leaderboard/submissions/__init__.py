"""Packs runs, and reads other people's packs without trusting them."""
