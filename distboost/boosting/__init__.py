"""The boosting loop, and the two learners that it runs: stumps and trees."""
