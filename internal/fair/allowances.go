package fair

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Allowances gives each key a rate of its own, and keeps nothing for a key that has long been idle.
type Allowances[K comparable] struct {
	perSecond, burst int

	mu    sync.Mutex
	byKey map[K]*rate.Limiter
	swept time.Time
}

// NewAllowances returns allowances that start full, at burst.
func NewAllowances[K comparable](perSecond, burst int) *Allowances[K] {
	return &Allowances[K]{perSecond: perSecond, burst: burst, byKey: map[K]*rate.Limiter{}}
}

// Of returns a key's allowance, for use at once.
func (a *Allowances[K]) Of(key K, now time.Time) *rate.Limiter {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now.Sub(a.swept) > time.Minute { // a full allowance is as good as none
		maps.DeleteFunc(a.byKey, func(_ K, l *rate.Limiter) bool { return l.TokensAt(now) >= float64(a.burst) })
		a.swept = now
	}
	if a.byKey[key] == nil {
		a.byKey[key] = rate.NewLimiter(rate.Limit(a.perSecond), a.burst)
	}
	return a.byKey[key]
}

// Charge takes a cost that is known only afterwards, and so may leave a debt. It takes one burst at most.
func (a *Allowances[K]) Charge(key K, now time.Time, cost int) {
	a.Of(key, now).ReserveN(now, min(cost, a.burst))
}

// Debt returns how long a key needs to pay off its charges.
func (a *Allowances[K]) Debt(key K, now time.Time) time.Duration {
	owed := max(-a.Of(key, now).TokensAt(now), 0)
	return time.Duration(owed / float64(a.perSecond) * float64(time.Second))
}
