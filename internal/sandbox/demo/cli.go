package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// command is deaf to the user's own settings, which may lead to a real hub.
func (d *demo) command(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.program, args...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "REGATTA_") && !strings.HasPrefix(variable, "REGATTA_SANDBOX_DIR=")
	}), "REGATTA_CONFIG="+d.config)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // lets "up" clear up after itself
	return cmd
}

// quietly runs regatta and returns its output.
func (d *demo) quietly(ctx context.Context, args ...string) ([]byte, error) {
	var complaint strings.Builder
	cmd := d.command(ctx, args)
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("regatta %s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(complaint.String()))
	}
	return output, err
}

// aloud also shows the command and its progress.
func (d *demo) aloud(ctx context.Context, args ...string) ([]byte, error) {
	fmt.Println("$ regatta", strings.Join(args, " "))
	cmd := d.command(ctx, args)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("regatta %s: %w", strings.Join(args, " "), err)
	}
	return output, err
}

// display also shows its output.
func (d *demo) display(ctx context.Context, args ...string) error {
	output, err := d.aloud(ctx, args...)
	fmt.Print(string(output))
	return err
}

func decode(output []byte, into proto.Message) error {
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(output, into); err != nil {
		return fmt.Errorf("read regatta's answer: %w", err)
	}
	return nil
}
