/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The frame of a plot against time. Only its lines are SVG, which stretches to any width. Its
 * labels are HTML, and so keep their size.
 */
#pragma once

#include "format/page/html.h"

/* The SVG's own units. */
#define PLOT_WIDTH 2000
#define PLOT_HEIGHT 500

struct plot {
	const struct page *page;
	uint64_t from_ns; /* on the wall clock */
	uint64_t to_ns;
	double bottom;
	double top;
};

/* Both keep inside the frame. */
int rscope_plot_x(const struct plot *plot, uint64_t wall_ns);
int rscope_plot_y(const struct plot *plot, double value);

/* The least of 1, 2 or 5 times a power of ten that is at least @least. */
double rscope_round_step(double least);

/* In this order: begin, the labels of values and any flags, the canvas, paths, and the end. */
void rscope_plot_begin(const struct plot *plot, const char *class);
void rscope_plot_label(const struct plot *plot, double value, const char *text);
void rscope_plot_canvas(const struct plot *plot, const char *description);
void rscope_plot_end(const struct plot *plot);

/* A line across the plot with @label at its head, unless the moment is outside. */
void rscope_plot_flag(const struct plot *plot, uint64_t wall_ns, const char *class,
		      const char *label, const char *title);
