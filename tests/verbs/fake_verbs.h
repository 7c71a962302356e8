/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How to make the fake libibverbs fail. It also refuses to register more than RLIMIT_MEMLOCK. */
#pragma once

/* That request and those after it wait, until the QP is modified to RTS again. */
#define FAKE_HELD_RKEY 0xdead0001

/* It fails with IBV_WC_REM_ACCESS_ERR, and those after it are flushed. */
#define FAKE_BAD_RKEY 0xdead0002
#define FAKE_VENDOR_ERROR 0x88

#define FAKE_EMPTY_GID 9
#define FAKE_MOST_INLINE 256
