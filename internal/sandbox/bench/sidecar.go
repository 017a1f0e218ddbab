package bench

import (
	"context"
	"debug/elf"
	"fmt"
	"time"

	"github.com/regatta-dev/regatta/internal/sandbox"
)

// measureSidecar weighs the real sidecar beside a real game, which is Ready and sends health pings.
func measureSidecar(ctx context.Context, r *run) error {
	return r.inSandbox(ctx, sandbox.Config{Nodes: sandbox.ProcessNodes, NodesPerCluster: 1}, func(s *site) error {
		if err := s.launch(ctx, fleet{name: "idle", replicas: 1, image: "regatta-example-game"}); err != nil {
			return err
		}
		pid, err := childNamed(s.supervisor, "regatta-sidecar")
		if err != nil {
			return err
		}
		if err := sleep(ctx, r.Idle); err != nil {
			return err
		}
		used, err := memoryOf(pid)
		if err != nil {
			return err
		}
		size, err := strippedSize(fmt.Sprintf("/proc/%d/exe", pid))
		if err != nil {
			return err
		}
		detail := fmt.Sprint(r.Idle.Round(time.Second), " after Ready")
		r.add(Row{Name: "idle sidecar, private memory", Unit: "MB", Measured: used.private, Target: AtMost(6), Detail: detail})
		r.add(Row{Name: "idle sidecar, resident memory", Unit: "MB", Measured: used.resident, Target: AtMost(20), Detail: detail})
		r.add(Row{Name: "sidecar's program, stripped", Unit: "MB", Measured: size, Target: AtMost(16)})

		connections := min(r.Servers, 1000) // few enough to open before the agent hangs up on the first
		weight, err := s.weighConnections(ctx, connections)
		if err != nil {
			return err
		}
		r.add(Row{
			Name: "agent's memory for a sidecar's connection", Unit: "kB", Measured: weight * 1000 / float64(connections),
			Detail: fmt.Sprintf("%.1f MB for %d", weight, connections),
		})
		return nil
	})
}

// strippedSize is the MB of a program up to the end of what it loads. Symbols and debugging data follow that.
func strippedSize(path string) (float64, error) {
	program, err := elf.Open(path)
	if err != nil {
		return 0, fmt.Errorf("read the sidecar's program: %w", err)
	}
	defer program.Close()
	var end uint64
	for _, segment := range program.Progs {
		end = max(end, segment.Off+segment.Filesz)
	}
	return float64(end) / 1e6, nil
}
