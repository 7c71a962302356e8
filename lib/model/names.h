/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The words for the engine's numbers. Those that reach JSON or a label never change. */
#pragma once

#include "model/control.h"
#include "model/flow.h"
#include "model/host.h"

const char *rscope_protocol_name(enum rscope_protocol protocol);
const char *rscope_transport_name(enum rscope_transport transport);
const char *rscope_operation_name(enum rscope_operation operation);

/* NULL for RSCOPE_UNPAIRED. */
const char *rscope_pairing_name(enum rscope_pairing pairing);

/* NULL for RSCOPE_VANTAGE_UNKNOWN. */
const char *rscope_vantage_name(enum rscope_vantage vantage);

/* What an RTT covers, seen from there. */
const char *rscope_vantage_meaning(enum rscope_vantage vantage);

/* NULL for RSCOPE_ABSENT. */
const char *rscope_reading_state_name(enum rscope_reading_state state);
const char *rscope_fabric_name(enum rscope_fabric fabric);
const char *rscope_pause_way_name(enum rscope_pause_way way);

/* NULL for RSCOPE_UNENFORCED. */
const char *rscope_actuator_name(enum rscope_actuator actuator);

const char *rscope_stage_name(enum rscope_group_stage stage);
const char *rscope_standing_name(enum rscope_standing standing);

/* "0" to "7", or "link". */
const char *rscope_priority_name(uint8_t priority);

const char *rscope_reject_reason(uint16_t reason);

/* @cause is the first 16 bits of a Terminate: layer, error type and code. */
const char *rscope_terminate_reason(uint16_t cause);
bool rscope_terminate_is_access_error(uint16_t cause);
