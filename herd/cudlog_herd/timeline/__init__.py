"""Each animal's timeline: merged sources, cached days, halter losses and filled gaps."""
