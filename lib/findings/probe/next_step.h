/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Turns a finding's advice into commands that can be pasted. */
#pragma once

#include "model/snapshot.h"

/* Puts the peer's address in the place of ADDR, and adds a probe if the path is suspected. */
void rscope_spell_out_next_step(struct rscope_finding *finding);
