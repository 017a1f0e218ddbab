package sandbox

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/link"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/pki"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/ports"
)

const (
	agentNamespace = "regatta-system"
	agentName      = "regatta-agent" // of its Service and its ServiceAccount
	allocationAPI  = "v1.allocation.agones.dev"
)

func (c *cluster) agentKubeconfig() string { return filepath.Join(c.dir, "agent.kubeconfig") }
func (c *cluster) joinTokenFile() string   { return filepath.Join(c.dir, "join.token") }

func (c *cluster) assembleAgents() {
	var portRange []string
	if c.sup.Nodes == ProcessNodes {
		block := c.sup.claim(ports.Block)
		portRange = []string{fmt.Sprint("--min-port=", block.First), fmt.Sprint("--max-port=", block.Last)}
	}
	for n := range max(c.sup.Agents, 1) {
		c.addAgent(n+1, portRange)
	}
	c.service = map[string]string{apiAddress: c.openService(apiAddress), sidecarAddress: c.openService(sidecarAddress)}
}

func (c *cluster) addAgent(n int, portRange []string) {
	command := []string{
		c.sup.Regatta, "agent", "--kubeconfig=" + c.agentKubeconfig(), fmt.Sprint("--replica-name=agent-", n),
		"--api-listen={address:api}", "--sidecar-listen={address:sidecar}", "--http-listen={address:http}",
	}
	var end *link.End
	if c.sup.hubs != nil {
		end = new(link.End)
		addresses := c.sup.links(end, c.sup.hubs.replicas)
		command = append(command, "--cluster-name="+c.name, "--hub="+strings.Join(addresses, ","), "--join-token-file="+c.joinTokenFile())
	}
	name := "agent-" + c.name
	if c.sup.Agents > 1 {
		name += fmt.Sprint("-", n)
	}
	agent := c.sup.newComponent(name, slices.Concat(command, portRange, c.sup.AgentArgs)...)
	agent.set, agent.end, agent.restartsAlways = "agent-"+c.name, end, true
	agent.ready = func(ctx context.Context) error { return c.checkAgent(ctx, agent) }
	c.agents = append(c.agents, agent)
}

// openService spreads connections over the replicas. A lone one needs no relay.
func (c *cluster) openService(purpose string) (address string) {
	if len(c.agents) == 1 {
		return c.agents[0].addresses[purpose]
	}
	return c.sup.openRelay("the agents of "+c.name, anyPort, func(net.Conn) link.Path { return link.Path{Targets: c.endpoints(purpose)} })
}

// endpoints puts the replicas that serve first, in random order. The others
// follow, because an agent counts as ready only once the Service reaches one.
func (c *cluster) endpoints(purpose string) []string {
	var serving, others []string
	for _, n := range rand.Perm(len(c.agents)) {
		if agent := c.agents[n]; agent.isServing() {
			serving = append(serving, agent.addresses[purpose])
		} else {
			others = append(others, agent.addresses[purpose])
		}
	}
	return append(serving, others...)
}

// startAgents gives the agents their ServiceAccount's rights and no others.
func (c *cluster) startAgents(ctx context.Context) error {
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(pki.Lifetime.Seconds()))},
	}
	request, err := c.client.ServiceAccounts(agentNamespace).CreateToken(ctx, agentName, request, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("request a token for the agent of %s: %w", c.name, err)
	}
	if err := c.writeKubeconfig(c.agentKubeconfig(), &clientcmdapi.AuthInfo{Token: request.Status.Token}); err != nil {
		return err
	}
	if c.sup.hubs == nil {
		return startAll(ctx, c.agents)
	}
	if err := c.sup.hubs.invite(ctx, c); err != nil {
		return err
	}
	if err := startAll(ctx, c.agents); err != nil {
		return err
	}
	if err := poll(ctx, func(ctx context.Context) error { return c.sup.hubs.checkJoined(ctx, c.name) }); err != nil {
		return c.agents[0].failure(fmt.Sprintf("did not reach the hub (%v)", err))
	}
	return nil
}

// checkAgent passes when the agent is ready and the API server can call it.
func (c *cluster) checkAgent(ctx context.Context, agent *component) error {
	if err := agent.checkReady(ctx); err != nil {
		return err
	}
	services := c.objects.Resource(schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"})
	if err := checkCondition(ctx, services, allocationAPI, "Available"); err != nil && !apierrors.IsNotFound(err) {
		// With no endpoints to watch, the API server looks again only after a
		// back-off of up to 30 seconds, or when the APIService changes.
		nudge := fmt.Appendf(nil, `{"metadata":{"annotations":{"sandbox.regatta.dev/checked":"%d"}}}`, time.Now().Unix())
		_, nudgeErr := services.Patch(ctx, allocationAPI, types.MergePatchType, nudge, metav1.PatchOptions{})
		return errors.Join(err, nudgeErr)
	}
	return c.checkAdmission(ctx)
}

// checkAdmission passes once the API server trusts the agent's webhooks, which
// it learns to do a moment after the agent has written its authority into them.
func (c *cluster) checkAdmission(ctx context.Context) error {
	const empty = `{"apiVersion":"agones.dev/v1","kind":"GameServer","metadata":{"generateName":"check-"},
		"spec":{"template":{"spec":{"containers":[{"name":"game","image":"game"}]}}}}`
	err := c.client.Discovery.RESTClient().Post().AbsPath("/apis/agones.dev/v1/namespaces", agentNamespace, "gameservers").
		Param("dryRun", metav1.DryRunAll).SetHeader("Content-Type", "application/json").Body([]byte(empty)).Do(ctx).Error()
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		return nil // a refusal is an answer too
	}
	return err
}
