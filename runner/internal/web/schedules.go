package web

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

type preset struct{ Schedule, Label string }

var presets = []preset{
	{"", "Only when started"},
	{"@every 1m", "Every minute"},
	{"@every 5m", "Every 5 minutes"},
	{"@every 15m", "Every 15 minutes"},
	{"@every 1h", "Every hour"},
	{"@every 6h", "Every 6 hours"},
	{"@every 12h", "Every 12 hours"},
	{"@every 24h", "Every 24 hours"},
}

var verifyPresets = []preset{
	{"", "Only when started"},
	{"@every 6h", "Every 6 hours"},
	{"@every 24h", "Every 24 hours"},
	{"@every 168h", "Every week"},
}

func presetOf(presets []preset, schedule string) int {
	return slices.IndexFunc(presets, func(p preset) bool { return p.Schedule == schedule })
}

func describeTiming(follows bool, schedule, timezone string) string {
	switch {
	case !follows:
		return describeSchedule(schedule, timezone)
	case schedule == "":
		return "Follows the log"
	}
	return describeSchedule(schedule, timezone) + ", and follows the log"
}

func describeSchedule(schedule, timezone string) string {
	var minute, hour int
	if timezone == "" {
		timezone = "UTC"
	}
	known := slices.Concat(presets, verifyPresets)
	if i := presetOf(known, schedule); i >= 0 {
		return known[i].Label
	} else if interval, ok := strings.CutPrefix(schedule, "@every "); ok {
		return "Every " + interval
	} else if _, err := fmt.Sscanf(schedule, "%d %d * * *", &minute, &hour); err == nil && strings.HasSuffix(schedule, " *") {
		return fmt.Sprintf("Daily at %02d:%02d %s", hour, minute, timezone)
	}
	return capital(strings.TrimPrefix(schedule, "@")) + ", " + timezone
}

// next says when a tick comes. One in the past is waiting for its turn.
func next(tick time.Time) string {
	if time.Until(tick) < -2*time.Second {
		return "as soon as it can"
	}
	return when(time.Now().Add(max(time.Until(tick), time.Second)))
}
