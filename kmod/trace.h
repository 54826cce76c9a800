/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM nnaccel

#if !defined(NNACCEL_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define NNACCEL_TRACE_H

#include <linux/tracepoint.h>

#include "core.h"

DECLARE_EVENT_CLASS(nnaccel_job,
		    TP_PROTO(const struct nnaccel_job *job, int error),
		    TP_ARGS(job, error),
		    TP_STRUCT__entry(__field(u64, client)
				     __field(u64, program)
				     __field(u64, context)
				     __field(u64, seqno)
				     __field(int, error)),
		    TP_fast_assign(__entry->client = job->client->id;
				   __entry->program = job->work.program;
				   __entry->context = job->done->context;
				   __entry->seqno = job->done->seqno;
				   __entry->error = error;),
		    TP_printk("client=%llu program=%llu fence=%llu:%llu error=%d", __entry->client,
			      __entry->program, __entry->context, __entry->seqno, __entry->error));

DEFINE_EVENT(nnaccel_job, nnaccel_job_submit, TP_PROTO(const struct nnaccel_job *job, int error),
	     TP_ARGS(job, error));
DEFINE_EVENT(nnaccel_job, nnaccel_job_start, TP_PROTO(const struct nnaccel_job *job, int error),
	     TP_ARGS(job, error));
DEFINE_EVENT(nnaccel_job, nnaccel_job_done, TP_PROTO(const struct nnaccel_job *job, int error),
	     TP_ARGS(job, error));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
