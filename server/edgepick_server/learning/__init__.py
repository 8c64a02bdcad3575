"""What a site learns from its devices' outcomes: running times, links and health."""
