// Command images packs static programs into container images, with no daemon and
// no base image. The same programs always give the same digests.
//
//	images -from bin -platforms linux/amd64,linux/arm64 -tag 0.1.0 -tarball images.tar regatta
//
// It reads each program from FROM/OS-ARCH/NAME. `make images` runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

type options struct {
	from, platforms, tag string
	registry, tarball    string
	programs             []string
}

// image is one program, for every platform.
type image struct {
	tag   name.Tag
	index v1.ImageIndex
}

func main() {
	var o options
	flag.StringVar(&o.from, "from", "bin", "`folder` that holds OS-ARCH/NAME for each platform and program")
	flag.StringVar(&o.platforms, "platforms", "linux/amd64,linux/arm64", "platforms, with commas or spaces between")
	flag.StringVar(&o.tag, "tag", "", "the images' tag")
	flag.StringVar(&o.registry, "registry", "", "push to this `registry`, such as registry.example/games, with Docker's credentials")
	flag.StringVar(&o.tarball, "tarball", "", "with no registry, write this `file`")
	flag.Parse()
	o.programs = flag.Args()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "images:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, out io.Writer) error {
	images, err := buildAll(o)
	if err != nil {
		return err
	}
	if o.registry != "" {
		err = push(ctx, images)
	} else {
		err = writeTarball(o.tarball, images)
	}
	if err != nil {
		return err
	}
	for _, image := range images {
		digest, err := image.index.Digest()
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s@%s\n", image.tag, digest)
	}
	return nil
}

// buildAll finds every fault in the input before anything is published.
func buildAll(o options) ([]image, error) {
	platforms := strings.Fields(strings.ReplaceAll(o.platforms, ",", " "))
	if o.tag == "" || len(platforms) == 0 || len(o.programs) == 0 || o.registry+o.tarball == "" {
		return nil, errors.New("give -tag, -platforms, -registry or -tarball, and at least one program")
	}
	if strings.Contains(o.registry, "://") {
		return nil, fmt.Errorf("give the registry as HOST/PATH, not as the URL %s", o.registry)
	}
	var images []image
	for _, program := range o.programs {
		tag, err := name.NewTag(path.Join(o.registry, program) + ":" + o.tag)
		if err != nil {
			return nil, fmt.Errorf("name the image of %s: %w", program, err)
		}
		index, err := buildIndex(o, program, platforms)
		if err != nil {
			return nil, err
		}
		images = append(images, image{tag, index})
	}
	return images, nil
}

func push(ctx context.Context, images []image) error {
	for _, image := range images {
		if err := remote.WriteIndex(image.tag, image.index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return fmt.Errorf("push %s: %w", image.tag, err)
		}
	}
	return nil
}
