"""Plain data that every layer shares: dtypes, ops, nodes, views, devices and programs."""
