package uplinkv1

// The reasons of a PlacementProblem. They are strings on the wire, and more may be added.
const (
	// ProblemRevisionMismatch is a placement that does not replace the revision which the agent holds.
	ProblemRevisionMismatch = "RevisionMismatch"
	// ProblemNamespaceNotAllowed is a namespace in which the agent takes no placements.
	ProblemNamespaceNotAllowed = "NamespaceNotAllowed"
	// ProblemInvalid is a placement that the agent cannot read, or that is past its limits.
	ProblemInvalid = "Invalid"
	// ProblemFleetExists is a hand-made Fleet of the same name.
	ProblemFleetExists = "FleetExists"
	// ProblemOtherAutoscaler is a hand-made FleetAutoscaler in the way.
	ProblemOtherAutoscaler = "OtherAutoscaler"
	// ProblemWriteFailed is a write that the API server did not accept.
	ProblemWriteFailed = "WriteFailed"
)
