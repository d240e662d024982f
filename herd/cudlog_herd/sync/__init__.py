"""Transfer of device data to the herd database: parcels, push and merge."""
