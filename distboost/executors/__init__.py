"""Where workers and boosters run: on threads or on Ray."""
