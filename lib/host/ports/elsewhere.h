/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Devices that another network namespace has to itself, under 'rdma system set netns exclusive'. */
#pragma once

#include "model/host.h"

/* Sets .unseen_devices and .devices_missing. */
void rscope_note_devices_elsewhere(const char *sysfs, struct rscope_host *host);
