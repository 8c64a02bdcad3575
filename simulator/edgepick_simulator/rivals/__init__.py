"""What an engineer would deploy in edgepick's place: load balancers and central queues."""
