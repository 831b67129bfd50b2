"""Sessions, clients, watchers and retries. Client libraries are imported on first use only."""
