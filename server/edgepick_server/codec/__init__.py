"""From the bytes of a query to the policy's records, and from its answer to bytes."""
