"""The only place that opens SQLite: each project has one database of event logs."""
