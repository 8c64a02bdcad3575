"""What the commands show and write: tables, JSON, CSV and HTML reports."""
