package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
	"github.com/regatta-dev/regatta/hub/internal/pki"
	"github.com/regatta-dev/regatta/internal/cli"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// rotationPoll is how often a rotation asks the hub who is behind.
const rotationPoll = 250 * time.Millisecond

// rotationStep replaces the CA's files at the pace of the slowest holder.
type rotationStep struct {
	from, to caFiles
	save     func(caFiles) error
	timeout  time.Duration
}

func (s rotationStep) take(cmd *cobra.Command) error {
	conn, err := hubclient.Dial(cmd)
	if err != nil {
		return err
	}
	defer conn.Close()
	authority := hubv1.NewAuthorityClient(conn)
	if err := s.await(cmd, authority, s.from, "replica", "cluster"); err != nil {
		return fmt.Errorf("%w; nothing was changed (see --force)", err)
	}
	if err := s.save(s.to); err != nil {
		return fmt.Errorf("save the CA: %w", err)
	}
	if err := s.await(cmd, authority, s.to, "replica"); err != nil {
		return fmt.Errorf("the step is saved, but %w", err)
	}
	return nil
}

// await returns once every holder of these kinds has caught up with files.
func (s rotationStep) await(cmd *cobra.Command, authority hubv1.AuthorityClient, files caFiles, kinds ...string) error {
	ca, err := files.parse()
	if err != nil {
		return err
	}
	signer, trusted := pki.Pin(ca.Signer()), ca.Pins()
	var told string
	for deadline, tick := time.Now().Add(s.timeout), time.Tick(rotationPoll); ; {
		report, err := authority.GetRotation(cmd.Context(), &hubv1.GetRotationRequest{})
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(trusted, func(pin string) bool { return slices.Contains(report.GetTrusted(), pin) }) {
			return errors.New("these keys belong to another hub than the one that answers")
		}
		behind := "the hub, which has not loaded these ca.crt and ca.key"
		if report.GetSigner() == signer && slices.Equal(report.GetTrusted(), trusted) {
			behind = whoIsBehind(report, kinds)
		}
		switch {
		case behind == "":
			return nil
		case time.Now().After(deadline):
			return fmt.Errorf("it waited %s for %s", s.timeout, behind)
		case behind != told:
			fmt.Fprintln(cmd.ErrOrStderr(), "Waiting for", behind)
			told = behind
		}
		select {
		case <-tick:
		case <-cmd.Context().Done():
			return context.Cause(cmd.Context())
		}
	}
}

// whoIsBehind names the first few.
func whoIsBehind(report *hubv1.Rotation, kinds []string) string {
	const named = 3
	var behind []string
	for _, h := range report.GetHolders() {
		if h.GetBehind() != "" && slices.Contains(kinds, h.GetKind()) {
			behind = append(behind, cli.Printable(fmt.Sprintf("%s %s (%s)", h.GetKind(), h.GetName(), h.GetBehind())))
		}
	}
	if len(behind) > named {
		behind = append(behind[:named], fmt.Sprintf("and %d more: see 'regatta ca status'", len(behind)-named))
	}
	return strings.Join(behind, ", ")
}
