"""What a site remembers: its bookings at each edge, checked against load reports and outcomes."""
