"""The boosters, the search of a shard, and the loop that joins them."""
