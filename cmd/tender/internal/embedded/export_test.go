package embedded

// WithFreeSpace has the server take a function's word for what its disk has left.
func (c Config) WithFreeSpace(free func() uint64) Config {
	c.free = func(string) uint64 { return free() }
	return c
}

// WithQueueLimit lowers the number of events that one token may have waiting.
func (c Config) WithQueueLimit(events uint64) Config {
	c.mostQueued = events
	return c
}

// WithAfterStep has a rotation call a function after each of its steps.
func (c Config) WithAfterStep(after func(step string)) Config {
	c.afterStep = after
	return c
}
