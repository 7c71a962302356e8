/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What sysfs says that an RDMA device and its ports are. The arguments are open folders. */
#pragma once

#include "model/host.h"

/* Fills in ->driver, ->software and ->parent. */
void rscope_describe_device(int device, struct rscope_port *port);

/* Fills in the state, the link and the netdev. It needs ->gids. */
void rscope_describe_port(int device, int folder, struct rscope_port *port);

/* Whether it only manages an NVLink switch. That takes root to tell, and is slow. */
bool rscope_device_is_restricted(int device);
