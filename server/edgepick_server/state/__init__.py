"""What a server remembers: for each site its ledger, load reports, knowledge and recent decisions."""
