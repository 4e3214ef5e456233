"""Which device does which task, and what happens when one fails."""
