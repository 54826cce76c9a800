// SPDX-License-Identifier: MIT
#include "image.h"

#include <libexif/exif-data.h>
#include <math.h>
#include <stb_image.h>
#include <stdlib.h>
#include <string.h>

#include "elements.h"
#include "system.h"

#define MAX_PIXELS (1 << 28)

/* Steps are in bytes and may be negative, so turning a picture moves no pixel. */
struct picture {
	const uint8_t *origin;
	int width, height, channels;
	ptrdiff_t x_step, y_step;
};

struct layout {
	int width, height, channels;
	bool planar;
};

bool is_image(const char *file, size_t size)
{
	return size >= 8 &&
	       (!memcmp(file, "\x89PNG\r\n\x1a\n", 8) || !memcmp(file, "\xff\xd8\xff", 3));
}

const struct pixel_range *default_pixel_range(const struct nna_tensor_desc *desc)
{
	static const struct pixel_range centred = { "-1,1", { -1, -1, -1 }, { 1, 1, 1 } };
	bool wide_real = desc->quant.count && nna_type_size(desc->type) > 1;

	return is_float(desc->type) || wide_real ? &centred : NULL;
}

/* Channels come last or before the height. Colour is likelier than grey, and grey than RGBA. */
static bool find_layout(const struct nna_tensor_desc *desc, struct layout *layout)
{
	static const int likely_channels[] = { 3, 1, 4 };
	int32_t dims[3] = { 1, 1, 1 };

	if (desc->rank < 2 || desc->rank > 4 || desc->type == NNA_BOOL || !nna_desc_elements(desc))
		return false;
	for (int i = 1; i <= 3 && i <= desc->rank; i++)
		dims[3 - i] = desc->shape[desc->rank - i];
	for (size_t i = 0; i < ARRAY_SIZE(likely_channels); i++) {
		if (dims[2] == likely_channels[i])
			*layout = (struct layout){ dims[1], dims[0], dims[2], false };
		else if (dims[0] == likely_channels[i])
			*layout = (struct layout){ dims[2], dims[1], dims[0], true };
		else
			continue;
		return layout->width > 1 && layout->height > 1;
	}
	return false;
}

static struct picture transposed(struct picture p)
{
	return (struct picture){ p.origin, p.height, p.width, p.channels, p.y_step, p.x_step };
}

static struct picture mirrored(struct picture p)
{
	p.origin += (p.width - 1) * p.x_step;
	p.x_step = -p.x_step;
	return p;
}

/* Cameras store the sensor's rows as they come, and note in EXIF which way is up. */
static struct picture upright(struct picture picture, const char *file, size_t size)
{
	ExifData *exif = allocated(exif_data_new_from_data((const uint8_t *)file, size));
	ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
	int turn = 1;

	if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2)
		turn = exif_get_short(entry->data, exif_data_get_byte_order(exif));
	exif_data_unref(exif);
	if (turn >= 5 && turn <= 8)
		picture = transposed(picture);
	if (turn == 2 || turn == 3 || turn == 6 || turn == 7)
		picture = mirrored(picture);
	if (turn == 3 || turn == 4 || turn == 7 || turn == 8)
		picture = transposed(mirrored(transposed(picture)));
	return picture;
}

/*
 * Resize rows into @pixels, with a triangle filter that widens as the picture shrinks. The 22-bit
 * weights and the rounding after each pass give the same pixels as Pillow's bilinear filter.
 */
static struct picture resize_rows(struct picture in, int width, uint8_t *pixels)
{
	enum {
		BITS = 22
	};
	double scale = (double)in.width / width, radius = fmax(scale, 1);
	double *weights = zeroed((size_t)radius * 2 + 3, sizeof(*weights));
	ptrdiff_t row = (ptrdiff_t)width * in.channels;

	for (int x = 0; x < width; x++) {
		double centre = (x + 0.5) * scale, total = 0;
		int first = (int)fmax(centre - radius + 0.5, 0);
		int taps = (int)fmin(centre + radius + 0.5, in.width) - first;

		for (int k = 0; k < taps; k++) {
			weights[k] = fmax(1 - fabs((first + k - centre + 0.5) / radius), 0);
			total += weights[k];
		}
		for (int k = 0; k < taps; k++)
			weights[k] = round(weights[k] / total * (1 << BITS));
		for (int y = 0; y < in.height; y++) {
			const uint8_t *from = in.origin + y * in.y_step + first * in.x_step;
			uint8_t *to = pixels + y * row + (ptrdiff_t)x * in.channels;

			for (int c = 0; c < in.channels; c++) {
				double sum = 1 << (BITS - 1);

				for (int k = 0; k < taps; k++)
					sum += weights[k] * from[k * in.x_step + c];
				to[c] = (uint8_t)fmin(sum / (1 << BITS), 255);
			}
		}
	}
	free(weights);
	return (struct picture){ pixels, width, in.height, in.channels, in.channels, row };
}

static struct picture resize(struct picture picture, int width, int height, uint8_t *pixels)
{
	uint8_t *between = zeroed(picture.height, (size_t)width * picture.channels);

	picture = resize_rows(picture, width, between);
	picture = transposed(resize_rows(transposed(picture), height, pixels));
	free(between);
	return picture;
}

/* Each item of a batch gets the same picture. */
static void store(struct picture p, bool planar, const struct pixel_range *range,
		  const struct nna_tensor_desc *desc, void *data)
{
	size_t area = (size_t)p.width * p.height, count = nna_desc_elements(desc);

	for (size_t i = 0; i < count; i++) {
		size_t c = (planar ? i / area : i) % p.channels;
		ptrdiff_t at = (ptrdiff_t)((planar ? i : i / p.channels) % area);
		int pixel = p.origin[at / p.width * p.y_step + at % p.width * p.x_step + (int)c];

		if (range) {
			double black = range->black[c % 3], white = range->white[c % 3];

			store_real(desc, data, i, black + (white - black) * pixel / 255);
		} else {
			store_integer(desc->type, data, i,
				      desc->type == NNA_I8 ? pixel - 128 : pixel);
		}
	}
}

enum nna_status image_decode(const char *file, size_t size, const struct pixel_range *range,
			     const struct nna_tensor_desc *desc, void *data)
{
	const uint8_t *bytes = (const uint8_t *)file;
	uint8_t *decoded, *resized;
	struct picture picture = { 0 };
	struct layout layout;

	if (!find_layout(desc, &layout))
		return nna_fail(NNA_INVALID, "it is a picture, and that is not the shape of one");
	if (size > INT32_MAX ||
	    (stbi_info_from_memory(bytes, (int)size, &picture.width, &picture.height, NULL) &&
	     (int64_t)picture.width * picture.height > MAX_PIXELS))
		return nna_fail(NNA_UNSUPPORTED, "it has more than %d pixels", MAX_PIXELS);
	decoded = stbi_load_from_memory(bytes, (int)size, &picture.width, &picture.height, NULL,
					layout.channels);
	if (!decoded)
		return nna_fail(NNA_INVALID, "the picture is damaged (%s)", stbi_failure_reason());
	picture.origin = decoded;
	picture.channels = layout.channels;
	picture.x_step = layout.channels;
	picture.y_step = picture.x_step * picture.width;
	picture = upright(picture, file, size);

	resized = zeroed(layout.height, (size_t)layout.width * layout.channels);
	/* Like Pillow, take the height first where that saves much work. */
	if (picture.height > layout.height &&
	    picture.height - layout.height > 2 * (picture.width - layout.width))
		picture = transposed(
			resize(transposed(picture), layout.height, layout.width, resized));
	else
		picture = resize(picture, layout.width, layout.height, resized);
	store(picture, layout.planar, range, desc, data);
	free(resized);
	stbi_image_free(decoded);
	return NNA_OK;
}
