"""Paddle's inference models, and Paddle Lite's `.nb` files."""
