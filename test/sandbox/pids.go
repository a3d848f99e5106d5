package sandbox

// PIDs lists the processes of the control planes, etcd among them.
func (s *Sandbox) PIDs() (pids []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, process := range s.processes {
		pids = append(pids, process.PID())
	}
	return pids
}
