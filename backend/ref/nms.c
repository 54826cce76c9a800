// SPDX-License-Identifier: MIT
/* Non-maximum suppression, alone and after decoding the boxes of an SSD. */
#include "backend/builtin.h"
#include "backend/ref/ref.h"

/* A candidate that is taken or suppressed has NaN for a score. */
struct box {
	float low[2], high[2];
	float score;
};

static float area(const struct box *b)
{
	return (b->high[0] - b->low[0]) * (b->high[1] - b->low[1]);
}

static float overlap(const struct box *a, const struct box *b)
{
	float shared = 1;

	if (area(a) <= 0 || area(b) <= 0)
		return 0;
	for (int d = 0; d < 2; d++)
		shared *= MAX(MIN(a->high[d], b->high[d]) - MAX(a->low[d], b->low[d]), 0);
	return shared / (area(a) + area(b) - shared);
}

/* Take the best candidate left, or return -1, and suppress those that it overlaps. */
static int32_t take_best(const struct nna_nms_params *p, struct box *boxes, int32_t count,
			 float *score)
{
	int32_t best = -1;

	*score = p->score_threshold;
	for (int32_t i = 0; i < count; i++) {
		if (boxes[i].score > *score) {
			*score = boxes[i].score;
			best = i;
		}
	}
	for (int32_t i = 0; best >= 0 && i < count; i++) {
		float iou;

		if (!(boxes[i].score > p->score_threshold))
			continue;
		iou = overlap(&boxes[best], &boxes[i]);
		if (i == best || iou > p->iou_threshold ||
		    (p->inclusive && iou == p->iou_threshold))
			boxes[i].score = NAN;
		else if (p->sigma > 0)
			boxes[i].score *= expf(-0.5f / p->sigma * iou * iou);
	}
	return best;
}

uint64_t ref_nms_scratch(const struct job *job)
{
	return (uint64_t)ref_input(job, 0).shape[1] * sizeof(struct box);
}

static struct box read_box(const struct tensor *t, size_t start, bool centred)
{
	struct box b = { 0 };

	for (int d = 0; d < 2; d++) {
		float u = get_real(t, start + d), v = get_real(t, start + 2 + d);

		b.low[d] = centred ? u - v / 2 : fminf(u, v);
		b.high[d] = centred ? u + v / 2 : fmaxf(u, v);
	}
	return b;
}

enum nna_status ref_nms(const struct job *job)
{
	const struct nna_nms_params *p = &job->params->nms;
	struct tensor corners = ref_input(job, 0), scores = ref_input(job, 1);
	struct tensor rows = ref_output(job, 0), kept = ref_output(job, 1);
	struct tensor total = ref_output(job, 2);
	int32_t classes = scores.shape[1], count = scores.shape[2];
	struct box *boxes = job->scratch;
	size_t used = 0;

	for (int32_t group = 0; count && group < scores.shape[0] * classes; group++) {
		int32_t batch = group / classes, best;
		float score;

		for (int32_t i = 0; i < count; i++) {
			boxes[i] = read_box(&corners, ((size_t)batch * count + i) * 4,
					    p->centre_boxes);
			boxes[i].score = get_real(&scores, (size_t)group * count + i);
		}
		for (int32_t n = 0; n < p->limit; n++, used++) {
			best = take_best(p, boxes, count, &score);
			if (best < 0)
				break;
			ref_set_int(&rows, 3 * used, batch);
			ref_set_int(&rows, 3 * used + 1, group % classes);
			ref_set_int(&rows, 3 * used + 2, best);
			ref_set_real(&kept, used, score);
		}
	}
	ref_set_int(&total, 0, (int64_t)used);
	for (size_t i = 3 * used; i < rows.count; i++)
		ref_set_int(&rows, i, p->fill);
	for (size_t i = used; i < kept.count; i++)
		ref_set_real(&kept, i, 0);
	return NNA_OK;
}

struct detection {
	int32_t box, label;
	float score;
};

struct detector {
	const struct nna_detection_params *params;
	struct nna_nms_params nms;
	struct tensor scores, best_scores;
	struct box *boxes;
	struct detection *found; /* one for each row of the outputs, and a spare */
	int32_t box_count;
};

static size_t detection_rows(const struct nna_detection_params *p)
{
	return (size_t)p->max_detections * p->classes_per_detection;
}

uint64_t ref_detection_scratch(const struct job *job)
{
	return ref_nms_scratch(job) +
	       (detection_rows(&job->params->detection) + 1ull) * sizeof(struct detection);
}

static void decode_boxes(const struct detector *s, const struct tensor *encodings,
			 const struct tensor *anchors)
{
	for (size_t i = 0; i < (size_t)s->box_count; i++) {
		for (int d = 0; d < 2; d++) {
			size_t at = i * last_dim(encodings) + d;
			double size = get_real(anchors, 4 * i + 2 + d);
			double move = (double)get_real(encodings, at) / s->params->scale[d];
			double growth =
				(double)get_real(encodings, at + 2) / s->params->scale[2 + d];
			float centre = (float)(move * size + get_real(anchors, 4 * i + d));
			float half = (float)(0.5 * exp(growth) * size);

			s->boxes[i].low[d] = centre - half;
			s->boxes[i].high[d] = centre + half;
		}
	}
}

/* The classes are the last of a box's scores: a background may come before them. */
static struct detection candidate(const struct detector *s, int32_t box, int32_t label)
{
	size_t at = (box + 1ul) * last_dim(&s->scores) - s->params->classes + label;

	return (struct detection){ box, label, get_real(&s->scores, at) };
}

/* Keep the best @most in @list by falling score, earlier ones first among equals. */
static int32_t insert(struct detection *list, int32_t count, int32_t most, struct detection d)
{
	int32_t at = count;

	for (; at > 0 && list[at - 1].score < d.score; at--)
		list[at] = list[at - 1];
	list[at] = d;
	return MIN(count + 1, most);
}

static int32_t detect_by_class(const struct detector *s)
{
	const struct nna_detection_params *p = s->params;
	int32_t count = 0;
	float score;

	for (int32_t label = 0; s->box_count && label < p->classes; label++) {
		for (int32_t box = 0; box < s->box_count; box++)
			s->boxes[box].score = candidate(s, box, label).score;
		for (int32_t n = 0; n < p->detections_per_class; n++) {
			int32_t box = take_best(&s->nms, s->boxes, s->box_count, &score);

			if (box < 0)
				break;
			count = insert(s->found, count, p->max_detections,
				       candidate(s, box, label));
		}
	}
	return count;
}

static int32_t detect_by_best_class(const struct detector *s)
{
	const struct nna_detection_params *p = s->params;
	int32_t rows = p->classes_per_detection, count;
	float score;

	for (int32_t box = 0; box < s->box_count; box++) {
		s->boxes[box].score = s->best_scores.shape ? get_real(&s->best_scores, box) :
							     -INFINITY;
		for (int32_t label = 0; !s->best_scores.shape && label < p->classes; label++)
			s->boxes[box].score =
				fmaxf(s->boxes[box].score, candidate(s, box, label).score);
	}
	for (count = 0; count < p->max_detections; count++) {
		int32_t box = take_best(&s->nms, s->boxes, s->box_count, &score);

		if (box < 0)
			break;
		for (int32_t label = 0; label < p->classes; label++)
			insert(s->found + (size_t)count * rows, MIN(label, rows), rows,
			       candidate(s, box, label));
	}
	return count;
}

enum nna_status ref_detection(const struct job *job)
{
	const struct nna_detection_params *p = &job->params->detection;
	struct tensor encodings = ref_input(job, 0), anchors = ref_input(job, 2);
	struct tensor corners = ref_output(job, 0), classes = ref_output(job, 1);
	struct tensor scores = ref_output(job, 2), total = ref_output(job, 3);
	struct detector s = { .params = p,
			      /* Here a score at the threshold is enough. */
			      .nms.score_threshold = nextafterf(p->score_threshold, -INFINITY),
			      .nms.iou_threshold = p->iou_threshold,
			      .scores = ref_input(job, 1),
			      .best_scores = ref_input(job, REF_BEST_SCORES),
			      .boxes = job->scratch,
			      .box_count = encodings.shape[1] };
	int32_t rows_per_box = p->regular ? 1 : p->classes_per_detection, count;

	s.found = (struct detection *)(s.boxes + s.box_count);
	decode_boxes(&s, &encodings, &anchors);
	count = p->regular ? detect_by_class(&s) : detect_by_best_class(&s);
	ref_set_real(&total, 0, (float)count);
	for (size_t row = 0; row < detection_rows(p); row++) {
		bool used = row < (size_t)count * rows_per_box &&
			    row % rows_per_box < (size_t)p->classes;
		struct detection d = used ? s.found[row] : (struct detection){ 0 };

		for (int i = 0; i < 2; i++) {
			ref_set_real(&corners, 4 * row + i, used ? s.boxes[d.box].low[i] : 0);
			ref_set_real(&corners, 4 * row + 2 + i, used ? s.boxes[d.box].high[i] : 0);
		}
		ref_set_real(&classes, row, (float)d.label);
		ref_set_real(&scores, row, d.score);
	}
	return NNA_OK;
}
