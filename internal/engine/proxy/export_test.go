package proxy

// ShrinkAll does to every conversation what many others would.
func (p *Proxy) ShrinkAll() {
	p.sessions.mu.Lock()
	defer p.sessions.mu.Unlock()
	p.sessions.whole.Purge()
}
