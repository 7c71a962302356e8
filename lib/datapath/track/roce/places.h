/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the hooks and user space agree on about the array that BPF keeps its QPs in. */
#pragma once

/* The scope of the key in a place that has been given back, which no packet's key has. */
#define RSCOPE_VACANT_SCOPE (~0U)

/*
 * A hook sets a place's mark to this, and each reading counts it down. It is set before the entry
 * changes, so one reading could come too early.
 */
#define RSCOPE_READINGS_DUE 2
