/* A schema in canonical form with every kind of node and encoding. Single quotes stand for double ones. */
#ifndef INGOT_TESTS_SAMPLE_SCHEMA_H
#define INGOT_TESTS_SAMPLE_SCHEMA_H

#include "layout/reference.h"

/* clang-format off */
#define COMPONENT(id, role, dimensions, encoding) \
    "{'id':'" id "','role':'" role "','external_names':['file." id "'],'dimensions':" dimensions \
    ",'encoding':" encoding ",'required':true}"
#define DENSE(type) "{'dense':{'element_type':'" type "'}}"
#define BOUND(id) "{'component_id':'" id "','storage':{'contiguous':{'padding':'exact'}}}"
#define TENSOR(id, dimensions, tree) \
    "{'id':'" id "','dimensions':" dimensions ",'logical_element_type':'f32','physical_layout':" tree ",'required':true}"

static const char sample_schema[] =
    "{'format_id':'sample','layout_id':'sample.v1','version':{'major':1,'minor':0},'components':["
    COMPONENT("blocks", "packed_values", "[2,2]",
        "{'block_quantized':{'format_id':'ggml.q4_k','logical_values_per_block':256,'bytes_per_block':144}}") ","
    COMPONENT("codes", "packed_values", "[256]",
        "{'quantized':{'format_id':'ingot.linear','bits_per_weight':4,'group_size':32,'packing':'linear',"
        "'scale_type':'f16','zero_point_type':null}}") ","
    COMPONENT("left", "values", "[2]", DENSE("f32")) ","
    COMPONENT("line", "values", "[8]", DENSE("f32")) ","
    COMPONENT("picks", "indices", "[3]", DENSE("i32")) ","
    COMPONENT("right", "values", "[1]",
        "{'dense_affine':{'element_type':'f32','scale':{'numerator':-1,'denominator':2},"
        "'bias':{'numerator':0,'denominator':1}}}") ","
    COMPONENT("scales", "scales", "[4,4]", DENSE("f16")) ","
    COMPONENT("table", "values", "[5]", DENSE("f32"))
    "],'tensors':["
    TENSOR("experts", "[2,3]",
        "{'expert_stack':{'experts':[{'composite':{'parts':["
        "{'layout':{'dense':{'component_id':'left'}},'logical_offsets':[0],'extents':[2]},"
        "{'layout':{'stored':{'component':" BOUND("right") "}},'logical_offsets':[2],'extents':[1]}]}},"
        "{'indexed':{'indices':{'component':" BOUND("picks") ",'axis':0},"
        "'values':{'dense':{'component_id':'table'}},'source_axis_extent':5}}],'expert_axis':0}}") ","
    TENSOR("grouped", "[4,100]",
        "{'quantized':{'packed_values':" BOUND("codes") ",'packed_dimensions':[256],'scales':" BOUND("scales")
        ",'zero_points':null,'axis_indices':null,'permutation':null,'codebook':null,'group_axis':1,"
        "'group_padding':{'zero_fill':{'padded_dimensions':[4,128]}}}}") ","
    TENSOR("k", "[2,512]",
        "{'block_quantized':{'blocks':" BOUND("blocks") ",'block_axis':1,'block_padding':'exact'}}") ","
    TENSOR("permuted", "[8]",
        "{'axis_reshape_permutation':{'values':{'dense':{'component_id':'line'}},'axis':0,'logical_offset':2,"
        "'extent':6,'reshape':[2,3],'stored_axis_order':[1,0]}}")
    "]}";
/* clang-format on */

enum { SAMPLE_COMPONENTS = 8 };

static inline void use_double_quotes(char *text) {
    for (char *quote = text; (quote = strchr(quote, '\''));) *quote = '"';
}

#endif
