package main

import (
	"fmt"
	"html"
	"strings"
)

// Sizes in pixels.
const (
	width, left, right = 800, 370, 60
	top, bottom        = 44, 44
	barHeight, gap     = 14, 10
)

// The chart has a background of its own, since a site's theme need not be the system's.
const style = `<style>
svg { --paper: #fff; --ink: #1f2328; --grid: #d1d9e0; --ours: #0969da; --theirs: #9aa4af }
@media (prefers-color-scheme: dark) { svg { --paper: #0d1117; --ink: #e6edf3; --grid: #3d444d; --ours: #4493f8; --theirs: #656c76 } }
text { font: 13px system-ui, sans-serif; fill: var(--ink); dominant-baseline: central }
.paper { fill: var(--paper) } .grid { fill: var(--grid) } .ours { fill: var(--ours) } .theirs { fill: var(--theirs) }
</style>
`

type canvas struct{ strings.Builder }

func (c *canvas) rect(class string, x, y, w, h float64) {
	fmt.Fprintf(c, `<rect class="%s" x="%.0f" y="%.0f" width="%.0f" height="%.0f"/>`+"\n", class, x, y, w, h)
}

func (c *canvas) text(anchor string, x, y float64, text string) {
	fmt.Fprintf(c, `<text x="%.0f" y="%.0f" text-anchor="%s">%s</text>`+"\n", x, y, anchor, html.EscapeString(text))
}

func (c *canvas) legend(x float64, class, name string) {
	const y = 12
	c.rect(class, x, y, barHeight, barHeight)
	c.text("start", x+barHeight+6, y+barHeight/2, name)
}

func draw(routes []route) string {
	longest := 1.0
	for _, r := range routes {
		longest = max(longest, r.ratio.value(), r.sling.value())
	}
	x := func(ratio float64) float64 { return left + ratio/longest*(width-left-right) }

	var rows, frame canvas
	y := float64(top)
	for _, r := range routes {
		measured := func(class string, f figure) {
			rows.text("end", left-gap, y+barHeight/2, string(f))
			rows.rect(class, left, y, x(f.value())-left, barHeight)
		}
		rows.text("end", left-5*gap, y+barHeight/2, r.name)
		measured("ours", r.ratio)
		y += barHeight + 2
		if r.sling != "" {
			measured("theirs", r.sling)
			y += barHeight
		}
		y += gap
	}

	frame.rect("paper", 0, 0, width, y+bottom)
	frame.legend(left, "ours", "Lighter")
	frame.legend(left+90, "theirs", "Sling")
	for tick := 0.0; tick <= longest; tick++ {
		frame.rect("grid", x(tick), top-6, 1, y-top+6)
		frame.text("middle", x(tick), y+gap, fmt.Sprint(tick))
	}
	frame.text("start", left, y+3*gap, "Time as a multiple of the route's baseline; shorter is faster")
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%.0f" viewBox="0 0 %[1]d %.0[2]f">`+"\n", width, y+bottom) +
		style + frame.String() + rows.String() + "</svg>\n"
}
