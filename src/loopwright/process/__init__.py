"""The only place that starts processes: spawn, stream, time out, reap."""
