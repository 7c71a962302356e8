/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The groups of cases, each in a file of its own. They return how many failed. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

int receiver_cases(void);
int qp_cases(void);
int reliable_cases(void);
int provider_cases(void);
