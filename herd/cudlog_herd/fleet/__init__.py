"""Operation of many devices without a login: provisioning, time, state and deployments."""
