"""`orch tune`: the variants that apply to each device, and the search for the best of them."""
