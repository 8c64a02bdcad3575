"""What the server and the two proxies share: their addresses, credentials and process settings."""
