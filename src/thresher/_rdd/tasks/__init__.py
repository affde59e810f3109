"""What RDD operations do in a worker."""
