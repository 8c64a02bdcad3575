"""Who may call, and for which site."""
