"""Result types, their statistics and the store."""
