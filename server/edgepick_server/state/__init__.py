"""What a server remembers: ledgers, load reports and recent decisions."""
