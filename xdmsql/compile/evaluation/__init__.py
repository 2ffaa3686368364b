"""The steps that apply and score models."""
