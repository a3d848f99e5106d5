package main

import (
	"bytes"
	"fmt"
	"math"
	"slices"
)

// A panel has logarithmic axes, with clusters from 100 to 100,000.
const panelWidth, panelHeight, panelTop = 300.0, 220.0, 40.0

type panel struct {
	title string
	left  float64
	// lowest and highest are powers of ten.
	lowest, highest int
	value           func(size) float64
}

func (p panel) x(clusters float64) float64 { return p.left + panelWidth*(math.Log10(clusters)-2)/3 }

func (p panel) y(value float64) float64 {
	return panelTop + panelHeight*(float64(p.highest)-math.Log10(value))/float64(p.highest-p.lowest)
}

// plot draws one line for each number of profiles. Chains are left out.
func plot(sizes []size) []byte {
	var lines [][]size
	for _, s := range sizes {
		at := slices.IndexFunc(lines, func(line []size) bool { return line[0].profiles == s.profiles })
		switch {
		case s.chain:
			continue
		case at < 0:
			lines = append(lines, []size{s})
		default:
			lines[at] = append(lines[at], s)
		}
	}
	svg := bytes.NewBufferString(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 310" width="800" font-family="sans-serif" font-size="12">
<title>Time and memory of a simulated fleet, against its clusters</title>
<rect width="800" height="310" fill="white"/>
`)
	panel{"Seconds from an empty store to all Provisioned", 60, -1, 3, func(s size) float64 { return (s.registration + s.rollout).Seconds() }}.draw(svg, lines)
	panel{"Peak of memory, MiB", 460, 2, 5, func(s size) float64 { return float64(s.peakMiB) }}.draw(svg, lines)
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

func (p panel) draw(svg *bytes.Buffer, lines [][]size) {
	text := func(x, y float64, anchor, colour, words string) {
		fmt.Fprintf(svg, "<text x=\"%.0f\" y=\"%.0f\" text-anchor=\"%s\" fill=\"%s\">%s</text>\n", x, y, anchor, colour, words)
	}
	rule := func(x, y float64, way string, length float64) {
		fmt.Fprintf(svg, "<path d=\"M%.0f %.0f%s%.0f\" stroke=\"#ddd\"/>\n", x, y, way, length)
	}
	text(p.left+panelWidth/2, panelTop-20, "middle", "black", p.title)
	text(p.left+panelWidth/2, panelTop+panelHeight+38, "middle", "black", "Clusters (simulated)")
	for clusters := 100.0; clusters <= 100_000; clusters *= 10 {
		rule(p.x(clusters), panelTop, "v", panelHeight)
		text(p.x(clusters), panelTop+panelHeight+18, "middle", "#555", fmt.Sprintf("%.0f", clusters))
	}
	for power := p.lowest; power <= p.highest; power++ {
		value := math.Pow10(power)
		rule(p.left, p.y(value), "h", panelWidth)
		text(p.left-6, p.y(value)+4, "end", "#555", fmt.Sprint(value))
	}
	for i, line := range lines {
		colour, points := []string{"#0b62a4", "#b8500f"}[i%2], ""
		var x, y float64
		for _, s := range line {
			x, y = p.x(float64(s.clusters)), p.y(p.value(s))
			points += fmt.Sprintf("%.0f,%.0f ", x, y)
			fmt.Fprintf(svg, "<circle cx=\"%.0f\" cy=\"%.0f\" r=\"3\" fill=\"%s\"/>\n", x, y, colour)
		}
		fmt.Fprintf(svg, "<polyline points=\"%s\" fill=\"none\" stroke=\"%s\" stroke-width=\"2\"/>\n", points, colour)
		text(x, y-9, "end", colour, fmt.Sprint("profiles: ", line[0].profiles))
	}
}
