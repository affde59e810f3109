"""What the bridge does in workers: rows as Spark types them, and CSV and JSON as Spark reads and writes them."""
