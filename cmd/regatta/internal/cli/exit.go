package cli

// ExitError is an outcome that a pipeline tells from other failures by its exit status.
type ExitError struct {
	Code    int
	Message string
}

func (e *ExitError) Error() string { return e.Message }
