/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* From a sheet's structs to the model's. Whatever they hold, the result is in range and defused. */
#pragma once

#include "host/work/sheet.h"

/* @to has room for @size too. */
void rscope_take_text(char *to, const char *from, size_t size);

/* @row has what the slot said the last time. */
void rscope_translate_qp(struct rscope_sheet_row *row, const struct rscope_traced_qp *slot,
			 const struct rscope_owner *owner, uint64_t now_ns);
void rscope_translate_verb(struct rscope_failed_verb *verb,
			   const struct rscope_traced_failure *told,
			   const struct rscope_owner *owner, uint64_t now_ns);
void rscope_translate_connect(struct rscope_failed_connect *connect,
			      const struct rscope_traced_failure *told,
			      const struct rscope_owner *owner, uint64_t now_ns);
