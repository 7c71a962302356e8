/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Tells a capture's everyday traffic from what may be RDMA in a form that we do not know. */
#pragma once

#include "model/survey.h"
#include "source/capture/record.h"

void rscope_survey_record(struct rscope_survey *survey, const struct rscope_record *record);
