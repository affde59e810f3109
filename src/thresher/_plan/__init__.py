"""Plans: datasets, how they depend on each other, and the stages that compute them."""
